"""Campaign exports: tables, GeoJSON, the HTML report and work orders."""
