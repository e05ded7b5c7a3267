from cxr_screen.cli import main

main()
