"""The subcommands that come with the `server` extra."""
