"""Hot values, stray samples and saturation would pass for sources, and bend the true ones."""
