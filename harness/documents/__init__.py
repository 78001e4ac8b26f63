"""Word, Excel, PowerPoint and PDF files as text, and pictures for judges."""
