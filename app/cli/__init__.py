"""The command line. `command_table` lists the commands, and `commands` implements them."""
