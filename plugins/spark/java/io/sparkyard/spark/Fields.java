package io.sparkyard.spark;

import java.lang.reflect.Field;

/** Reaches state for which its owner has no method. */
public final class Fields {
  private Fields() {}

  public static Field of(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
