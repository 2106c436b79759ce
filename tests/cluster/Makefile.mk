# Hosts that are made of namespaces, and faults to plant in them.
