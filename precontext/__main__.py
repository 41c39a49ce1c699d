from precontext.cli import main

main()
