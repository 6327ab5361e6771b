"""The interface of a model, the driver that fits one, and all that is built on those."""
