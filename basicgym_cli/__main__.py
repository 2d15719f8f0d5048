from basicgym_cli.cli.app import main

main()
