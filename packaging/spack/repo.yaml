repo:
  namespace: mixtrace
