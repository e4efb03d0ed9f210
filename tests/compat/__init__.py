"""scikit-learn's installed tree and forest tests, run on gputree's classes."""
