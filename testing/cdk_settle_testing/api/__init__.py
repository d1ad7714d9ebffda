"""How a call reaches a service: clients, hooks and throttling."""
