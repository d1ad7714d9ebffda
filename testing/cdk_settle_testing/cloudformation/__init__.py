"""An emulation of CloudFormation: templates, stack operations and the custom resource protocol."""
