from failrate.cli import main

main()
