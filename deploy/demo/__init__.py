"""The whole product on one machine, with a simulated newsroom."""
