"""What each kind of run trains: its model, data, loss and scores, put together."""
