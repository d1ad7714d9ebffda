"""An emulation of EventBridge Scheduler. moto stores schedules, but never invokes their targets."""
