"""`ferrofit parity`: each model beside an independent reference, on one split of a table."""
