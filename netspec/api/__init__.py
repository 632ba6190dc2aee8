"""What `import netspec` offers, in a module for each area."""
