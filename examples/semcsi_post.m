function reply = semcsi_post(url, request)
% Post a struct as JSON and return the reply. Octave's webwrite cannot, so this calls curl.
  file = tempname();
  cleanup = onCleanup(@() delete(file));
  handle = fopen(file, 'w');
  fwrite(handle, jsonencode(request));
  fclose(handle);
  [status, text] = system(sprintf('curl -sS --fail-with-body --data-binary "@%s" "%s"', file, url));
  if status ~= 0
    error('semcsi:request', '%s: %s', url, text);
  end
  reply = jsondecode(text);
end
