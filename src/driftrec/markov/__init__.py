"""RT's mathematics: hidden types that jump, queues of ratings, and learning from both."""
