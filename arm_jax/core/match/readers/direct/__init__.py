"""The large tracking formats, read straight to arrays. Each module has one public function, `read`."""
