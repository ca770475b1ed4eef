"""The science: tables and arrays in, tables and arrays out."""
