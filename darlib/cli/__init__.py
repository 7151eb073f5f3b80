"""The `dar` command. Each module adds its commands' options, and imports the rest only to run them."""
