"""From a request to results: plan, check, train, attack."""
