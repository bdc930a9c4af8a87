"""What the commands show and leave behind: tables, figures and files."""
