"""The command functions, which `app.cli.command_table` registers by name.

Running a command imports its whole module. Commands therefore share a module only if they have
similar dependencies. A function's docstring is its help text, and its parameter names are public:
they name the options, and select what the audit log records.
"""
