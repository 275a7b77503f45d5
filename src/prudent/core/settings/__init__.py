"""Every setting, declared once: its default, its checks, its flag and its help."""
