"""Putting a victim to the test. The harness, not the attack, says what happened."""
