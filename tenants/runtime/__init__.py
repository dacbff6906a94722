"""What a running installation needs: start-up checks, and how its processes begin and end."""
