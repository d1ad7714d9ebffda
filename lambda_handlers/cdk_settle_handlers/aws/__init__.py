"""The one client through which every AWS call goes."""
