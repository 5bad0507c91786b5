"""Reading and writing files and databases. It knows no agent."""
