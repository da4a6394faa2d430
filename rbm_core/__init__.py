"""The numerics of binary Restricted Boltzmann Machines. Its modules are internal to rbm-sweep."""
