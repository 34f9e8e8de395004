"""The model contract, what surrounds every model, the registry, and the models themselves."""
