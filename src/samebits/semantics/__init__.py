"""What each operation means, written once as terms."""
