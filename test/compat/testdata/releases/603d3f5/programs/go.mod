module example.com/limits
