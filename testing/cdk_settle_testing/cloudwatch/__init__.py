"""An emulation of CloudWatch metrics and alarms. moto stores both, but does not evaluate alarms."""
