"""`sayso draft`, and its page in the admin: from an observed agent's calls to its configuration."""
