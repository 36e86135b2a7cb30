"""The subcommands of the light agent."""
