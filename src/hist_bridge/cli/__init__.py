"""The command line: arguments in, one call to the service, text out."""
