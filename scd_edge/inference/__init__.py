"""Running trained models: their specs, bundles and back ends. It never imports PyTorch."""
