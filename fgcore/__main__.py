from fgcore.cli import main

main()
