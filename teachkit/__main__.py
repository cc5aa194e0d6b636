from teachkit.cli import main

main()
