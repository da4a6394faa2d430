"""`rbm-sweep reproduce`: the experiments of the papers that this project builds on."""
