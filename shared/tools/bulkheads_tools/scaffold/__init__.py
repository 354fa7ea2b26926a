"""Making workspaces, experts and the files that deploy them."""
