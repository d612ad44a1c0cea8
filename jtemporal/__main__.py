from jtemporal.cli import main

main()
