"""Who is calling, and what they may do: keys, tokens and the servers' auth handler."""
