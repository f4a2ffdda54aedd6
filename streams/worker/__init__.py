"""One Faust worker. agent.py is the path of a click; the other files serve it."""
