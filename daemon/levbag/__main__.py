from levbag.cli.main import main

main()
