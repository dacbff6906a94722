"""`stadttor demo`: two sample cities and a local receiver, on a data folder of their own."""
