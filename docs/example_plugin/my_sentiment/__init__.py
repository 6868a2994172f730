"""An example of extending jaxsent from another package."""
