"""Phone maps, merged phones and common alphabets."""
