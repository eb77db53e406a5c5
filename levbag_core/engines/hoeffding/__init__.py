"""Ensembles of Hoeffding trees: a single tree, the kinds of bagging, and AdaBoost."""
