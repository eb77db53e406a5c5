"""The Hoeffding tree, with adaptive naive Bayes leaves, in a region of bounded memory."""
