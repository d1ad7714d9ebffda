"""The fields of an EMR cluster, their records and the rules across them. Nothing here calls AWS."""
