"""The Lambda function of a DriftCheck. Synth imports `protocol`, so this file must import nothing."""
