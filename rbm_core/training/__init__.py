"""The training update and its samplers, in torch. The kernels are tested against this."""
