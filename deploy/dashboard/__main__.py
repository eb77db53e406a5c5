from deploy.dashboard.board import FILE, render

FILE.write_text(render())
